# SYNTHETIC: invented, and never recorded from AWS.
# Their source: pcluster's image_operations_controller.py.
# An image build that takes an hour.
facts:
  image_status: '"BUILD_COMPLETE"'
undoes:
  pcluster build-image: pcluster delete-image
replies:
  - {to: pcluster delete-image}
  - {to: pcluster build-image, json: "{image: {imageBuildStatus: BUILD_IN_PROGRESS} }"}
  - {to: pcluster describe-image, if: since("pcluster build-image") < 3600, json: "{imageBuildStatus: BUILD_IN_PROGRESS}"}
  - to: pcluster describe-image
    json: "{imageBuildStatus: {{ image_status }}, ec2AmiInfo: {amiId: ami-0000000000000000b} }"
  - {to: pcluster get-image-stack-events}
