"""A file with all that YAML, Python and JavaScript disagree about."""

TRAPS = rb"""# About the app.
app: {name: Traps, mode: workflow}
version: 0.6.0
unknown:
  numbers: [12345678901234567890123, 9007199254740993, 1.0, -0.0, 1e+21, 1.5e-07, 0x1F, 017, 1_000, .inf]
  text: ['1711528914102', '1e+5', '1.0', 'on', 'null', '~', '', '=', '<<', 2024-01-01, 2024-01-01 10:00:00, y, 0o17]
  truths: [on, No, true, ~]
  keys: {b: 1, '10': 2, '2': 3, on: 4, __proto__: {polluted: 1}, "\u206010": 5, '<<': 6, '': 7}
  lines: ["a\r\nb", "trailing \n\n", " leading\n", "\x85\u2028", "\U0001F600", '{"1": 2,"3": 4}', "# no\n# comment"]
  shared: &shared {a: [1]}
  merged: {<<: *shared, b: 2}
workflow:
  graph:
    nodes:
      # The way in.
      - id: 17
        position: {x: 0.0, y: 12.5}
        data: {type: start, title: 1.0, variables: [], future: {'2': b, '1': a}}
      - id: '1711528914102'  # The way out.
        position: {x: 300, y: 0}
        data: {type: end, outputs: null}
    edges:
      - {source: 17, target: '1711528914102', colour: red}
# The end.
"""
