# A case replaces the search and the agent, so it needs no model, handbook or shop.
app: bot.yml
query: My teapot arrived broken.
replies:
  policy: An item that arrives broken is refunded in full.
  help: I have refunded it.
expect:
  answer: I have refunded it.
  path: [start, policy, passages, help, answer]
  nodes:
    passages: {outputs: {output: An item that arrives broken is refunded in full.}}
