identity:
  name: ReAct
  author: tailrace
  provider: langgenius
  label: {en_US: ReAct, zh_Hans: ReAct, ja_JP: ReAct}
description:
  en_US: Describes tools in the prompt, for a model that has no tool calls.
  zh_Hans: 在提示词中描述工具，适用于不支持工具调用的模型。
  ja_JP: ツール呼び出しのないモデルのために、プロンプトでツールを説明します。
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
    default: 3
    min: 1
    max: 500
    precision: 0
    label: {en_US: Most rounds, zh_Hans: 最多轮数, ja_JP: 最大ラウンド数}
  - name: allowed_tools
    type: array
    label: {en_US: Allowed tools, zh_Hans: 允许的工具, ja_JP: 許可するツール}
  - name: files
    type: files
    label: {en_US: Files, zh_Hans: 文件, ja_JP: ファイル}
features: [history-messages]
extra:
  python: {source: react.py}
