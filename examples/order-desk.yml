# A chatflow that needs no model: it branches on the message, and renders a table in the sandbox.
#
#   tailrace run examples/order-desk.yml --query "Where is my order?" -i customer=Ada
kind: app
version: 0.6.0
app: {name: Order desk, mode: advanced-chat}
workflow:
  conversation_variables:
    - name: orders
      value_type: "array[object]"
      value:
        - {item: Green tea, count: 2, price: 6.5, state: shipped}
        - {item: Teapot, count: 1, price: 24, state: packing}
    - {name: asked, value_type: "array[string]", value: []}
  graph:
    nodes:
      - id: start
        data:
          type: start
          title: Start
          variables:
            - {variable: customer, label: Customer, type: text-input, default: there}
      - id: remember
        data:
          type: assigner
          title: Remember the question
          version: "2"
          items:
            - {variable_selector: [conversation, asked], operation: append, input_type: variable, value: [sys, query]}
      - id: route
        data:
          type: if-else
          title: About an order?
          cases:
            - case_id: order
              logical_operator: and
              conditions:
                - {variable_selector: [sys, query], comparison_operator: contains, value: order}
      - id: table
        data:
          type: template-transform
          title: List the orders
          variables:
            - {variable: orders, value_selector: [conversation, orders]}
          template: |-
            {% for order in orders -%}
            - {{ order.count }} x {{ order.item }}, {{ "%.2f" | format(order.count * order.price) }} EUR: {{ order.state }}
            {% endfor %}
      - id: orders
        data: {type: answer, title: Orders, answer: "Hello {{#start.customer#}}. Your orders:\n{{#table.output#}}"}
      - id: other
        data: {type: answer, title: Anything else, answer: "I only know about orders. So far you asked:\n{{#conversation.asked#}}"}
    edges:
      - {source: start, target: remember}
      - {source: remember, target: route}
      - {source: route, sourceHandle: order, target: table}
      - {source: route, sourceHandle: "false", target: other}
      - {source: table, target: orders}
