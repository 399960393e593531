# shellcheck shell=bash
# shellcheck disable=SC2034 # The scripts that source it use them.
# source instance.sh INSTANCE: what the scripts of an instance share. INSTANCE may be empty once it has booted.
# shellcheck source=harness/containers/node/common.sh
source /shakedown/bin/common.sh

# The harness gives these in `settings`. `cluster` is the folder of the instance's cluster, if it has one.
declare id='' owner='' vpc='' address='' prefix='' outside='' public='' boot_delay='' role='' queue='' cluster=''
declare -a users=() placeholders=()
instance=/shakedown/instances/${1:-$(</etc/instance-id)}
# shellcheck source=/dev/null
source "$instance/settings"
set -a
# shellcheck source=/dev/null
source "$instance/environment"
set +a

# control PATH JSON: one of the emulator's own calls.
control() {
  curl --silent --show-error --fail --unix-socket /shakedown/aws.sock --data-binary "$2" \
    "$AWS_ENDPOINT_URL/_emulator/$1" >/dev/null
}

# call_aws SERVICE PATH CURL_OPTION...: far quicker to start than `aws`.
call_aws() {
  curl --silent --show-error --fail --unix-socket /shakedown/aws.sock --aws-sigv4 "aws:amz:$AWS_REGION:$1" \
    --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "${@:3}" "$AWS_ENDPOINT_URL$2"
}

# dynamodb ACTION JSON
dynamodb() {
  call_aws dynamodb / --header "X-Amz-Target: DynamoDB_20120810.$1" \
    --header 'Content-Type: application/x-amz-json-1.0' --data-binary "$2"
}

# These two make the cell an error or a skip, whatever else becomes of it.
report_incident() {
  control "owners/$owner" "$(jq -n --arg words "the emulator failed: $1" '{incident: $words}')"
}

report_absent() {
  control "absent/$owner" "$(jq -n --arg what "$1" '{$what}')"
}
