# A support bot. It reads the handbook, looks orders up in the shop, and refunds only what a person approves.
# README.md, beside this file, runs it.
kind: app
version: 0.6.0
app: {name: Support bot, mode: advanced-chat}
workflow:
  features:
    retriever_resource: {enabled: true}
  graph:
    nodes:
      - id: start
        data: {type: start, title: Start, variables: []}
      - id: policy
        data:
          type: knowledge-retrieval
          title: Read the handbook
          dataset_ids: [handbook]
          query_variable_selector: [sys, query]
          retrieval_mode: multiple
          multiple_retrieval_config: {top_k: 2}
      - id: passages
        data:
          type: template-transform
          title: Quote it
          variables:
            - {variable: found, value_selector: [policy, result]}
          template: "{{ found | map(attribute='content') | join('\n\n') }}"
      - id: help
        data:
          type: agent
          title: Help
          agent_strategy_provider_name: tailrace
          agent_strategy_name: function_calling
          memory: {window: {enabled: true, size: 10}}
          agent_parameters:
            model: {type: constant, value: {provider: openai, model: gpt-4o-mini, mode: chat}}
            query: {type: constant, value: "{{#sys.query#}}"}
            context: {type: variable, value: [policy, result]}
            maximum_iterations: {type: constant, value: 5}
            instruction:
              type: constant
              value: |-
                You help the customers of a tea shop. Look an order up before you speak of it. Follow the handbook:
                {{#passages.output#}}
            tools:
              type: constant
              value:
                - {enabled: true, type: mcp, provider_name: shop, tool_name: find_order}
                - {enabled: true, type: mcp, provider_name: shop, tool_name: refund, requires_approval: true}
      - id: answer
        data: {type: answer, title: Answer, answer: "{{#help.text#}}"}
    edges:
      - {source: start, target: policy}
      - {source: policy, target: passages}
      - {source: passages, target: help}
      - {source: help, target: answer}
