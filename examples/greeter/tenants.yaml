acme: { profiles: [pro] }
globex: {}
