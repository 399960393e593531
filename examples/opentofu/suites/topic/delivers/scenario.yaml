description: The module makes a topic that takes a message.
steps:
  - run: tofu init -input=false
  - name: apply
    env:
      TF_VAR_name: "{{ unique }}"
      TF_VAR_tags: "{{ tags | tojson }}"
    run: tofu apply -input=false -auto-approve
    # It runs in the same folder, which has the state. `clean` runs it too, if the run was killed.
    undo: tofu destroy -input=false -auto-approve
  - run: tofu output -raw topic
    capture: {topic: stdout}
  - env: {TOPIC: "{{ topic }}"}
    run: aws sns publish --topic-arn "$TOPIC" --message hello --output json
    expect: (stdout | from_json).MessageId != ""
