name: Payroll
description: Looks up payslips for the companies whose payroll we run.
version: 1.0.0
supportedInterfaces:
  - { url: https://agents.example.com/payroll/a2a, protocolBinding: JSONRPC, protocolVersion: "1.0" }
capabilities: { streaming: false }
defaultInputModes: [text/plain]
defaultOutputModes: [text/plain]
skills:
  - id: payslip
    name: Find a payslip
    description: Takes an employee number and a month, and returns that payslip.
    tags: [payroll]
    examples: [The May payslip of employee 112]
