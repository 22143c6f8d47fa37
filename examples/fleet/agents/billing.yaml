name: Billing
description: Finds invoices and explains their lines. It takes no payments.
version: 1.0.0
supportedInterfaces:
  - { url: https://agents.example.com/billing/a2a, protocolBinding: JSONRPC, protocolVersion: "1.0" }
capabilities: { streaming: false }
defaultInputModes: [text/plain]
defaultOutputModes: [text/plain]
skills:
  - id: invoice
    name: Find an invoice
    description: Takes an invoice number or a month, and returns the invoice with its lines.
    tags: [billing]
    examples: [Show my invoice for March, What is line 3 of invoice 2041?]
