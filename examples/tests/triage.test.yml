app: ../triage.yml
inputs: {order: A-17}

cases:
  - name: the model is told what the shop knows
    query: Where is my teapot?
    replies:
      sort: Delivery
      lookup: {body: {state: shipped}}
      explain: It is on its way.
    expect:
      answer: It is on its way.
      path: [start, sort, lookup, explain, status]
      nodes:
        lookup: {request: {contains: /orders/A-17}}
        explain: {prompt: {contains: shipped}}

  - name: the shop is down
    query: Where is my teapot?
    replies:
      sort: Delivery
      lookup: {status_code: 503}
    expect:
      status: partial-succeeded
      answer: {contains: try again}

  - name: a question, and then a refund
    turns:
      - query: Where is my teapot?
        replies:
          sort: Delivery
          lookup: {body: {state: lost}}
          explain: It seems to be lost.
      - query: Then I want my money back.
        replies:
          sort: Refund
          review: {action: approve, inputs: {note: Sorry about that.}}
        expect:
          answer: "Approve: Sorry about that."
