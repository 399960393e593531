description: An update from the released template to the next one keeps the orders.
stacks:
  shop:
    template: released.yaml
steps:
  - name: place an order
    env: {TABLE: "{{ stacks.shop.Table }}"}
    run: |
      aws dynamodb put-item --table-name "$TABLE" --item '{"id": {"S": "first"}}'
  - name: upgrade
    update_stack: {name: shop, template: next.yaml}
    expect:
      - result.replaced == []
      - result.removed == ["Notices"]
  - name: the order is still there
    env: {TABLE: "{{ stacks.shop.Table }}"}
    run: aws dynamodb scan --table-name "$TABLE" --consistent-read --output json
    expect: (stdout | from_json).Count == 1
