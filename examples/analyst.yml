# An agent that works things out in a shell, and asks you when it is unsure. It needs OPENAI_API_KEY.
#   tailrace run examples/analyst.yml --query "How many Friday the 13ths are left in this decade?"
kind: app
version: 0.6.0
app:
  name: Analyst
  mode: agent-chat
model_config:
  model: {provider: langgenius/openai/openai, name: gpt-4o-mini, mode: chat}
  pre_prompt: >-
    You answer questions that need calculating. Look up the date rather than guess it, and work the answer out
    with a Python script in your shell. If a question can be read in two ways, ask the person which they mean.
  agent_mode:
    enabled: true
    strategy: function_call
    max_iteration: 10
    tools:
      - {enabled: true, provider_id: time, tool_name: current_time}
      - {enabled: true, provider_id: shell, tool_name: shell}
      - {enabled: true, provider_id: human, tool_name: ask_human}
