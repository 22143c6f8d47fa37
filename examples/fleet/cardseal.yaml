# yaml-language-server: $schema=../../docs/cardseal.schema.json
#
# Three agents, two environments and two tenants. `npm run start:fleet` runs it, and mints local API keys.
url: https://agents.example.com

# What all the cards have in common.
overlay:
  provider: { organization: Example, url: https://example.com }
  capabilities: { extendedAgentCard: true }
  securitySchemes:
    key:
      apiKeySecurityScheme: { location: header, name: X-API-Key }
    login:
      openIdConnectSecurityScheme:
        openIdConnectUrl: https://login.example.org/.well-known/openid-configuration
  securityRequirements:
    - schemes: { key: {} }
    - schemes: { login: {} }

auth:
  key: { type: apiKey }
  login: { type: jwt, issuer: https://login.example.org, audience: agents, tenantClaim: org_id }

profiles:
  pro: {}

agents:
  # At https://agents.example.com/billing.
  billing:
    card: ./agents/billing.yaml
    profiles:
      pro:
        card:
          skills:
            - id: refund
              name: Refund an order
              description: Takes an order number, and pays the order back to the account that paid it.
              tags: [billing, refunds]
              examples: [Refund order 7781]
  support:
    url: https://support.example.com
    card: ./agents/support.yaml
  payroll:
    card: ./agents/payroll.yaml
    private: true

environments:
  staging:
    url: https://agents.staging.example.com
    agents:
      support: { url: https://support.staging.example.com }

tenants:
  # Without agents, a tenant may use all that are not private.
  globex: {}
  acme:
    profiles: [pro]
    agents:
      billing: { card: { description: Finds and explains Acme's invoices. } }
      payroll: {}

lint:
  # The hosts are examples on purpose. The second rule would make the same note on each card.
  ignore: [suspicious-host, unseen-by-sdk-verifiers]
