description: A bucket, from which nodes get the scripts of their custom actions.
bucket: true
outputs:
  BucketName: "{{ bucket }}"
