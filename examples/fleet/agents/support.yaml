name: Support
description: Opens support tickets and reports on them. It changes no account.
version: 1.0.0
supportedInterfaces:
  - { url: https://support.example.com/a2a, protocolBinding: JSONRPC, protocolVersion: "1.0" }
capabilities: { streaming: false }
defaultInputModes: [text/plain]
defaultOutputModes: [text/plain]
skills:
  - id: ticket
    name: Open a ticket
    description: Takes a description of a problem, and returns the number of a new ticket.
    tags: [support]
    examples: [My export has stopped, I cannot sign in]
