# A chatflow that sorts a message, looks an order up, and has a person approve refunds.
# Its tests need no model, no key and no shop:
#
#   tailrace test examples
kind: app
version: 0.6.0
app: {name: Triage, mode: advanced-chat}
workflow:
  environment_variables:
    - {name: SHOP_KEY, value_type: secret, value: ""}
  graph:
    nodes:
      - id: start
        data:
          type: start
          title: Start
          variables:
            - {variable: order, label: Order number, type: text-input, required: true}
      - id: sort
        data:
          type: question-classifier
          title: Sort
          model: &model {provider: langgenius/openai/openai, name: gpt-4o-mini, mode: chat}
          query_variable_selector: [sys, query]
          classes:
            - {id: "1", name: Delivery}
            - {id: "2", name: Refund}
      - id: lookup
        data:
          type: http-request
          title: Lookup
          method: get
          url: "https://shop.example.com/orders/{{#start.order#}}"
          authorization: {type: api-key, config: {type: bearer, api_key: "{{#env.SHOP_KEY#}}"}}
          error_strategy: fail-branch
      - id: explain
        data:
          type: llm
          title: Explain
          model: *model
          prompt_template:
            - {role: system, text: "Tell the customer about this order, in one sentence: {{#lookup.body#}}"}
          memory: {window: {enabled: true, size: 10}}
      - id: review
        data:
          type: human-input
          title: Review
          form_content: "Refund order {{#start.order#}}? {{#$output.note#}}"
          inputs:
            - {type: paragraph, output_variable_name: note}
          user_actions:
            - {id: approve, title: Approve}
            - {id: refuse, title: Refuse}
      - id: status
        data: {type: answer, title: Status, answer: "{{#explain.text#}}"}
      - id: sorry
        data: {type: answer, title: Sorry, answer: The shop does not answer. Please try again later.}
      - id: decision
        data: {type: answer, title: Decision, answer: "{{#review.__action_value#}}: {{#review.note#}}"}
    edges:
      - {source: start, target: sort}
      - {source: sort, sourceHandle: "1", target: lookup}
      - {source: sort, sourceHandle: "2", target: review}
      - {source: lookup, target: explain}
      - {source: lookup, sourceHandle: fail-branch, target: sorry}
      - {source: explain, target: status}
      - {source: review, sourceHandle: approve, target: decision}
      - {source: review, sourceHandle: refuse, target: decision}
