identity:
  name: tree_of_thoughts
  author: tailrace
  label: {en_US: Tree of thoughts, zh_Hans: 思维树, ja_JP: 思考の木}
description:
  en_US: Tries several lines of reasoning, and answers from the best.
  zh_Hans: 尝试多条推理路径，并依据最佳路径作答。
  ja_JP: 複数の推論を試し、最良のものから答えます。
parameters:
  - name: model
    type: model-selector
    scope: llm
    required: true
    label: {en_US: Model, zh_Hans: 模型, ja_JP: モデル}
  - name: instruction
    type: string
    label: {en_US: Instruction, zh_Hans: 指令, ja_JP: 指示}
  - name: query
    type: string
    required: true
    label: {en_US: Query, zh_Hans: 问题, ja_JP: 質問}
  - name: breadth
    type: number
    default: 3
    min: 1
    max: 8
    precision: 0
    label: {en_US: Tries for each step, zh_Hans: 每步尝试次数, ja_JP: 各ステップの試行数}
  - name: depth
    type: number
    default: 2
    min: 1
    max: 8
    precision: 0
    label: {en_US: Steps, zh_Hans: 步数, ja_JP: ステップ数}
  - name: keep
    type: number
    default: 2
    min: 1
    max: 8
    precision: 0
    label: {en_US: Lines kept, zh_Hans: 保留的路径数, ja_JP: 残す経路の数}
output_schema:
  type: object
  properties:
    path: {type: array, items: {type: string}}
features: [history-messages]
extra:
  python: {source: tree_of_thoughts.py}
