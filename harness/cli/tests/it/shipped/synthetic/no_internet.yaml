# SYNTHETIC: invented, and never recorded from AWS.
# Their source: the AWS CLI's reference for describe-images.
test: createami/test_createami.py::test_build_image_no_internet
cell: {regions: g4dn_2xlarge_CAPACITY_RESERVATION_1_INSTANCES_3_HOURS_NOPG_ubuntu2404, instances: g4dn.2xlarge, oss: ubuntu2404}
replies:
  - {to: aws s3 cp, text: "{{ env.FOLDER }}/cookbook.tgz\n{{ env.FOLDER }}/node.tgz\n"}
  - {to: aws ec2 describe-images, text: "ami-0000000000000000a\n"}
cases:
  - name: healthy
    calls:
      - '"AvailabilityZoneId":"usw2-az4","EnableBuildImageProxy":"true"'
      - "SubnetId: subnet-c0000002"
      - http://10.0.0.9:8888
      - 'NvidiaSoftware:\n      Enabled: true\n    LustreClient:\n      Enabled: false'
    never_calls: [create-cluster, vpc.yaml]
  - name: healthy on the Deep Learning AMI
    cell: {oss: ubuntu2204}
    calls: [Deep Learning, 'NvidiaSoftware:\n      Enabled: false\n    LustreClient:\n      Enabled: true']
  - name: the vendor has no such AMI
    replies: [{to: aws ec2 describe-images, text: ""}]
    fails: {step: find the vendor's newest AMI, saying: ami-}
  - name: the build is refused
    replies: [{to: pcluster build-image, code: 1, json: "{message: Invalid image configuration.}"}]
    fails: {step: start the build, saying: Invalid image configuration}
  - name: the build fails
    facts: {image_status: '"BUILD_FAILED"'}
    calls: [aws logs filter-log-events]
    fails: {step: the build succeeded, saying: BUILD_FAILED}
  - name: the build never ends
    facts: {image_status: '"BUILD_IN_PROGRESS"'}
    fails: {step: the build ends, saying: in 3h}
