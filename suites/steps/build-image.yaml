description: Builds an image with `pcluster build-image`. It is removed with the cell.
parameters:
  config: # the text of an image configuration
  within:
steps:
  - name: start the build
    node: runner
    env:
      IMAGE: "{{ unique }}-image"
      CONFIG: "{{ config }}"
    run: |
      file=$(mktemp)
      trap 'rm "$file"' EXIT
      printf '%s\n' "$CONFIG" > "$file"
      pcluster build-image --image-id "$IMAGE" --image-configuration "$file"
    undo: |
      for _ in {1..100}; do
        reply=$(pcluster describe-image --image-id "$IMAGE") || true
        case $reply in
          *'No image or stack associated'*) exit 0 ;;
          *'"imageBuildStatus": "DELETE_IN_PROGRESS"'*) ;;
          *'"imageBuildStatus": "BUILD_IN_PROGRESS"'*)
            # delete-image refuses while Image Builder is at work. Before it has begun, there is nothing to cancel.
            arn=$(aws cloudformation describe-stack-resource --stack-name "$IMAGE" \
              --logical-resource-id ParallelClusterImage --query StackResourceDetail.PhysicalResourceId --output text) &&
              { aws imagebuilder cancel-image-creation --image-build-version-arn "$arn" || true; }
            ;&
          *) pcluster delete-image --image-id "$IMAGE" --force true || true ;;
        esac
        sleep 30
      done
      echo "image $IMAGE is still there: $reply" >&2
      exit 1
  - name: the build ends
    node: runner
    env: {IMAGE: "{{ unique }}-image"}
    run: pcluster describe-image --image-id "$IMAGE"
    capture:
      image: stdout | from_json
    expect: not image.imageBuildStatus.endswith("_IN_PROGRESS")
    eventually: {within: "{{ within }}", every: 1m}
  - name: the end of the failed build's log
    if: image.imageBuildStatus != "BUILD_COMPLETE"
    node: runner
    env: {IMAGE: "{{ unique }}-image"}
    # The log goes with the image. A build that failed before its instance started has none.
    run: |
      pcluster get-image-stack-events --image-id "$IMAGE" || true
      aws logs filter-log-events --log-group-name "/aws/imagebuilder/ParallelClusterImage-$IMAGE" \
        --query 'events[].[message]' --output text | tail -n 500 || true
  - name: the build succeeded
    expect: image.imageBuildStatus == "BUILD_COMPLETE"
results:
  ami: image.ec2AmiInfo.amiId
