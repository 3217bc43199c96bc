identity:
  name: self_refine
  author: tailrace
  provider: langgenius
  label: {en_US: Self-refine, zh_Hans: 自我改进, ja_JP: 自己改善}
description:
  en_US: A writer drafts, and a reviewer sends the draft back until it is good enough.
  zh_Hans: 作者起草，评审退回修改，直到合格为止。
  ja_JP: 書き手が下書きし、十分になるまでレビュー役が差し戻します。
parameters:
  - name: model
    type: model-selector
    scope: llm
    required: true
    label: {en_US: Model, zh_Hans: 模型, ja_JP: モデル}
  - name: tools
    type: 'array[tools]'
    label: {en_US: Tools, zh_Hans: 工具, ja_JP: ツール}
  - name: instruction
    type: string
    label: {en_US: Instruction, zh_Hans: 指令, ja_JP: 指示}
  - name: query
    type: string
    required: true
    label: {en_US: Query, zh_Hans: 问题, ja_JP: 質問}
  - name: maximum_iterations
    type: number
    default: 5
    min: 1
    max: 500
    precision: 0
    label: {en_US: Most rounds, zh_Hans: 最多轮数, ja_JP: 最大ラウンド数}
  - name: max_refinements
    type: number
    default: 2
    min: 0
    max: 5
    precision: 0
    label: {en_US: Most rewrites, zh_Hans: 最多改写次数, ja_JP: 最大書き直し回数}
  - name: context
    type: any
    label: {en_US: Context, zh_Hans: 上下文, ja_JP: コンテキスト}
output_schema:
  type: object
  properties:
    refinements: {type: number}
features: [history-messages]
extra:
  python: {source: self_refine.py}
