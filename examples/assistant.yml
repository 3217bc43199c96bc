# A chat with memory. It needs OPENAI_API_KEY, or TAILRACE_MODEL_BASE_URL and TAILRACE_MODEL_NAME.
#
#   tailrace run examples/assistant.yml --query "What is a tailrace?"
kind: app
version: 0.6.0
app: {name: Assistant, mode: advanced-chat}
workflow:
  graph:
    nodes:
      - id: start
        data: {type: start, title: Start, variables: []}
      - id: llm
        data:
          type: llm
          title: Think
          model: {provider: langgenius/openai/openai, name: gpt-4o-mini, mode: chat, completion_params: {temperature: 0.3}}
          prompt_template:
            - {role: system, text: Answer in a few plain sentences.}
          memory:
            window: {enabled: true, size: 20}
      - id: answer
        data: {type: answer, title: Answer, answer: "{{#llm.text#}}"}
    edges:
      - {source: start, target: llm}
      - {source: llm, target: answer}
