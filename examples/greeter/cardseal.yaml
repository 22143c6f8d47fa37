# yaml-language-server: $schema=../../docs/cardseal.schema.json
#
# One config for any of the three agents in this folder. docs/calls.md says how to run them.
url: https://greeter.example.com
card: ./agent-card.json
upstream: route
calls: authenticate

auth:
  apiKey: { type: apiKey }

profiles:
  pro:
    card:
      skills:
        - id: shout
          name: Shout a greeting
          description: Takes the word shout, and greets the caller in capital letters.
          tags: [greeting]
          examples: [shout]

lint:
  # The host is an example on purpose.
  ignore: [suspicious-host]
