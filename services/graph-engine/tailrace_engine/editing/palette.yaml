# How an editor presents what nodes/table.py defines. Nothing needs an entry here to be offered, or to have a form.

# In the order of the palette. `blank` is a new node, with the fields that Dify's editor needs to open it.
nodes:
  agent:
    label: Agent
    group: Models
    description: Lets a model use tools, round after round.
    blank: {agent_parameters: {}, output_schema: {}, tool_node_version: "2"}
  llm:
    label: LLM
    group: Models
    description: Calls a model once.
    blank:
      model: &model {provider: "", name: "", mode: chat, completion_params: {temperature: 0.7}}
      prompt_template: [{id: $id, role: system, text: ""}]
      context: {enabled: false, variable_selector: []}
      variables: []
      vision: {enabled: false}
  question-classifier:
    label: Classifier
    group: Models
    description: Has a model choose a branch.
    blank:
      model: *model
      query_variable_selector: []
      classes: [{id: "1", name: ""}, {id: "2", name: ""}]
      topics: []
      vision: {enabled: false}
  parameter-extractor:
    label: Extractor
    group: Models
    description: Has a model pull fields out of text.
    blank:
      model: *model
      query: []
      parameters: []
      instruction: ""
      reasoning_mode: prompt
      variables: []
      vision: {enabled: false}
  knowledge-retrieval:
    label: Knowledge
    group: Models
    description: Finds passages in knowledge bases.
    blank:
      query_variable_selector: []
      dataset_ids: []
      retrieval_mode: multiple
      multiple_retrieval_config: {top_k: 4, reranking_enable: false}
  answer:
    label: Answer
    group: Flow
    mode: advanced-chat
    description: Streams text to the user.
    blank: {answer: "", variables: []}
  end:
    label: Output
    group: Flow
    mode: workflow
    description: Names the outputs of the run.
    blank: {outputs: []}
  if-else:
    label: If / else
    group: Flow
    description: Takes the first branch whose conditions hold.
    blank: {cases: [{id: "true", case_id: "true", logical_operator: and, conditions: []}]}
  iteration:
    label: Iteration
    group: Flow
    description: Runs the nodes inside it for each item of a list.
    blank:
      iterator_selector: []
      output_selector: []
      output_type: array[string]
      is_parallel: false
      parallel_nums: 10
      error_handle_mode: terminated
      flatten_output: true
  loop:
    label: Loop
    group: Flow
    description: Repeats the nodes inside it until a condition holds.
    blank: {loop_count: 10, loop_variables: [], break_conditions: [], logical_operator: and, error_handle_mode: terminated}
  loop-end: {label: Exit loop, group: Flow, description: Ends the loop around it.}
  human-input:
    label: Human input
    group: Flow
    description: Waits for a person to answer a form.
    blank:
      form_content: ""
      inputs: []
      user_actions:
        - {id: approve, title: Approve, button_style: primary}
        - {id: reject, title: Reject, button_style: default}
      delivery_methods: [{id: $id, type: webapp, enabled: true, config: {}}]
      timeout: 3
      timeout_unit: day
  tool:
    label: Tool
    group: Actions
    description: Calls one tool.
    blank: {tool_parameters: {}, tool_configurations: {}, tool_node_version: "2"}
  http-request:
    label: HTTP request
    group: Actions
    description: Sends a request.
    blank:
      method: get
      url: ""
      headers: ""
      params: ""
      body: {type: none, data: []}
      authorization: {type: no-auth, config: null}
      ssl_verify: true
      timeout: {max_connect_timeout: 0, max_read_timeout: 0, max_write_timeout: 0}
      variables: []
  code:
    label: Code
    group: Actions
    description: Runs Python or JavaScript in the sandbox.
    blank:
      code_language: python3
      code: "def main():\n    return {\"result\": \"\"}\n"
      variables: []
      outputs: {result: {type: string, children: null}}
  template-transform:
    label: Template
    group: Data
    description: Renders a Jinja template.
    blank: {template: "", variables: []}
  assigner:
    label: Assign
    group: Data
    description: Changes variables of the conversation or of a loop.
    blank: {version: "2", items: []}
  variable-aggregator:
    label: Aggregator
    group: Data
    description: Gives the first of its variables that has a value.
    blank: {output_type: any, variables: []}
  list-operator:
    label: List
    group: Data
    description: Filters, sorts and shortens a list.
    blank:
      variable: []
      filter_by: {enabled: false, conditions: []}
      extract_by: {enabled: false, serial: "1"}
      order_by: {enabled: false, key: "", value: asc}
      limit: {enabled: false, size: 10}
  document-extractor:
    label: Read document
    group: Data
    description: Gives the text of files.
    blank: {variable_selector: [], is_array_file: false}
  start:
    label: Start
    group: Triggers
    description: Declares the inputs of a run.
    blank: {variables: []}
  trigger-webhook:
    label: Webhook
    group: Triggers
    mode: workflow
    description: Starts a run when its URL is called.
    blank:
      {method: POST, content_type: application/json, headers: [], params: [], body: [], status_code: 200, response_body: ""}
  trigger-schedule:
    label: Schedule
    group: Triggers
    mode: workflow
    description: Starts runs at set times.
    blank: {mode: cron, cron_expression: 0 9 * * *, timezone: UTC}
  iteration-start: {label: Start of a round, group: ""}
  loop-start: {label: Start of a round, group: ""}

# By module and class, what to add to the JSON Schema of each field. A field that the class lacks is one for Dify's sake.
#   format    The control. `hidden` has none.
#   x-new     The value in a new item. `$id` becomes an id, and `$name` a short name.
#   x-when    Shown only while these other fields have one of these values.
#   x-first   Shown before the others.
#   x-more    Shown after the others, and folded.
#   x-inside  It may read the variables inside its container.
#   x-type-of This field holds the type of the variable that the named one selects.
#   x-formerly-in  Older files have its switch inside the named field.
shapes:
  app.Variable:
    id: &id {format: hidden, x-new: $id}
    value_type: &type
      title: Type
      enum: [string, number, boolean, object, secret, "array[string]", "array[number]", "array[boolean]", "array[object]"]
    value: {format: typed, x-new: ""}
    description: {type: string, x-new: ""}
  aggregator.Config:
    output_type: {format: hidden, x-type-of: variables}
    advanced_settings: {title: Groups, x-more: true}
  aggregator.Group: {groupId: *id, output_type: {format: hidden, x-new: any, x-type-of: variables}}
  answer.Config: {answer: &template {format: template}}
  assigner.Item:
    variable_selector: {title: Variable}
    input_type: {title: Take the value from}
    value: {format: sourced, x-new: []}
  bindings.Binding: {variable: {title: Name}, value_selector: {title: Value}}
  classifier.Class: {id: *id, name: {format: line}}
  classifier.Config: {query_variable_selector: {title: Input}, instruction: *template}
  code.Config: {code_language: {title: Language}, code: &code {format: code}, variables: {title: Inputs}}
  code_outputs.Output:
    type:
      enum: &types [string, number, boolean, object, "array[string]", "array[number]", "array[boolean]", "array[object]"]
      x-new: string
    children: &hidden {format: hidden}
  compiler.StatedRecourse:
    retry_config: {title: Retries, x-more: true}
    error_strategy: {title: If it fails, x-more: true, enum: ["", default-value, fail-branch]}
  compiler.Defaults:
    default_value: {title: Outputs if it fails, x-more: true, x-when: {error_strategy: [default-value]}}
  compiler._Default: {type: {enum: *types}}
  compiler._Retry: {max_retries: {x-new: 3}, retry_interval: {title: Interval in milliseconds, x-new: 1000}}
  conditions.Condition:
    id: *id
    variable_selector: {title: Variable}
    varType: {format: hidden, x-type-of: variable_selector}
    key: {title: Field of each item, x-more: true}
    comparison_operator: {title: Comparison}
    value: {format: line}
    sub_variable_condition: {title: Conditions on items, x-more: true}
  document_extractor.Config: {variable_selector: {title: Files}}
  extractor.Config: {query: {title: Input}, instruction: *template, reasoning_mode: &more {x-more: true}}
  extractor.Parameter: {options: {x-when: {type: [select]}}}
  features.Avoidance: {type: {enum: [keywords], x-new: keywords}, config: {title: Rules}}
  features.Features:
    file_upload: {x-formerly-in: image}
    sensitive_word_avoidance: {title: Moderation}
    opening_statement: {format: prose, x-more: true}
    suggested_questions: *more
    suggested_questions_after_answer: *more
    speech_to_text: *more
    text_to_speech: *more
    retriever_resource: {title: Citations}
    external_data_tools: *hidden
  features.KeywordRules:
    keywords: {format: prose, description: One a line.}
    inputs_config: {title: Screen what users say}
    outputs_config: {title: Screen what the app says}
  features.FileUpload:
    number_limits: {title: Most files, x-more: true}
    allowed_file_types: {items: &kinds {enum: [document, image, audio, video, custom]}, x-more: true}
    allowed_file_extensions: *more
    allowed_file_upload_methods: {items: &methods {enum: [local_file, remote_url]}, x-more: true}
  http_body.Config: {data: {x-when: {type: [json, raw-text, x-www-form-urlencoded, form-data, binary]}}}
  http_body.Item:
    id: *id
    value: {format: template, x-when: {type: [text]}}
    file: {x-when: {type: [file]}}
  http_request.Authorization: {config: {title: Credentials, x-when: {type: [api-key]}}}
  http_request.Credentials: {api_key: {title: API key, format: line}, header: {x-when: {type: [custom]}}}
  http_request.Config:
    method: {enum: [get, post, put, patch, delete, head, options]}
    url: {title: URL, format: line}
    headers: &pairs {format: template, description: "One name:value a line."}
    params: *pairs
    timeout: {title: Timeouts in seconds, x-more: true}
    ssl_verify: {title: Verify the certificate, x-more: true}
  human_input.Action: {id: {format: name, x-new: $name}, button_style: {enum: [default, primary, accent, ghost]}}
  human_input.Config:
    form_content: {title: Message, format: template, description: "Markdown. {{#$output.NAME#}} places a field."}
    inputs: {title: Fields}
    user_actions: {title: Actions}
    delivery_methods: *more
  human_input.FormField:
    output_variable_name: {title: Name, x-new: $name}
    type: {enum: [paragraph, select, file, file-list]}
    default: {x-when: {type: [paragraph, text-input, text_input]}}
    option_source: {title: Options, x-when: {type: [select]}}
    number_limits: {title: Most files, x-when: {type: [file-list]}}
    allowed_file_types: &file-types
      {<<: &of-files {x-when: {type: [file, file-list]}, x-more: true}, items: *kinds, x-new: [document, image]}
    allowed_file_extensions: *of-files
    allowed_file_upload_methods: &file-methods {<<: *of-files, items: *methods, x-new: [local_file, remote_url]}
  human_input.Source: {selector: {x-when: {type: [variable]}}, value: {x-when: {type: [constant]}}}
  if_else.Case: {case_id: *id, id: *id, logical_operator: {title: Join conditions with}}
  iteration.Config:
    iterator_selector: {title: List}
    output_selector: {title: Output of each round, x-inside: true}
    output_type: {format: hidden, x-type-of: "output_selector[]"}
    is_parallel: {title: Run rounds in parallel}
    parallel_nums: {title: Rounds at once, x-when: {is_parallel: [true]}}
    error_handle_mode: {title: If a round fails}
  knowledge.Config:
    dataset_ids: {title: Knowledge bases, format: datasets, x-first: true}
    query_variable_selector: {title: Query, x-first: true}
  knowledge_search.Multiple:
    top_k: {title: Most passages}
    score_threshold_enabled: *hidden
    reranking_enable: {title: Rerank, x-more: true}
    reranking_mode: {enum: [reranking_model, weighted_score], x-more: true}
    reranking_model: *more
    weights: *more
  knowledge_search.SearchConfig:
    retrieval_mode: *more
    multiple_retrieval_config: {title: Search, x-when: {retrieval_mode: [multiple]}}
    single_retrieval_config: {title: The model that picks a base, x-more: true, x-when: {retrieval_mode: [single]}}
    metadata_filtering_mode: {title: Filter by metadata, x-more: true}
    metadata_filtering_conditions: {title: Filter, x-more: true, x-when: {metadata_filtering_mode: [manual]}}
    metadata_model_config: {title: Model, format: model, x-more: true, x-when: {metadata_filtering_mode: [automatic]}}
  knowledge_search.Single: {model: {format: model}}
  list_operator.Config:
    variable: {title: List}
    var_type: {format: hidden, x-type-of: variable}
  llm.Config:
    prompt_template: {title: Messages, x-first: true}
    completion: *hidden
    prompt_config: {title: Jinja variables, x-more: true}
    reasoning_format: *more
    structured_output_enabled: {title: Structured output, x-more: true}
    structured_output: {title: Its schema, x-more: true, x-when: {structured_output_enabled: [true]}}
  llm.Context: {frame: *hidden}
  llm.Message:
    id: *id
    edition_type: {title: Syntax, enum: [basic, jinja2], x-more: true}
    text: {format: template, x-when: {edition_type: [basic]}}
    jinja2_text: {title: Text, format: code, x-when: {edition_type: [jinja2]}}
    parts: *hidden
  loop.Config:
    loop_count: {title: Most rounds}
    break_conditions: {title: Stop when, x-inside: true}
    logical_operator: {title: Join conditions with}
  loop.Variable:
    id: *id
    label: {title: Name}
    var_type: {title: Type, enum: *types}
    value_type: {title: Take the value from}
    value: {format: sourced}
  model.Memory: {query_prompt_template: {format: template, x-new: "{{#sys.query#}}"}, role_prefix: *hidden}
  model.ModelNodeConfig: {model: {format: model, x-first: true}, vision: *more}
  schedule.Config:
    frequency: &visual {x-when: {mode: [visual]}}
    visual_config: *visual
    cron_expression: {x-when: {mode: [cron]}}
  simple_apps.ModelConfig:
    model: {format: model}
    prompt_type: {enum: [simple, advanced], x-more: true}
    pre_prompt: {title: Prompt, format: prose, x-when: {prompt_type: [simple]}}
    chat_prompt_config: &advanced {x-when: {prompt_type: [advanced]}}
    completion_prompt_config: *advanced
    user_input_form: {title: Inputs, format: json, x-more: true}
    agent_mode: {title: Agent}
    dataset_query_variable: *more
    dataset_configs: {title: Knowledge, format: json, x-more: true}
  simple_apps._Agent: {strategy: {enum: [function_call, react]}, max_iteration: {title: Most rounds}, tools: {format: tools}}
  simple_apps._Text: {text: {format: prose}}
  start.Config: {variables: {title: Inputs}}
  start.Input:
    variable: {title: Name, x-new: $name}
    label: {type: string, x-new: ""}
    default: *more
    max_length: {x-more: true, x-new: 10000}
    options: {x-when: {type: [select]}}
    allowed_file_types: *file-types
    allowed_file_extensions: *of-files
    allowed_file_upload_methods: *file-methods
  template.Config: {template: *code, variables: {title: Inputs}}
  webhook.Config: {response_body: {format: prose}}
