# Shared setup of the CLI tests. $1 is the directory of the built programs. Changes to an empty temporary directory.
set -u
PATH=$1:$PATH
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory" || exit 1
export HF_HUB_OFFLINE=1 HF_HOME=$work_directory/.hub IMPASTO_EMBEDDING_CACHE=$work_directory/.embeddings
pass_count=0 fail_count=0

# expect CODE TEXT COMMAND...: checks that COMMAND exits with CODE and that its output contains TEXT.
expect() {
  local output code
  output=$("${@:3}" 2>&1)
  code=$?
  if [[ $code == "$1" && $output == *"$2"* ]]; then
    pass_count=$((pass_count + 1))
  else
    fail_count=$((fail_count + 1))
    printf 'FAILED: %s\n  expected code %s and "%s", got code %s and:\n%s\n' "${*:3}" "$1" "$2" "$code" "$output"
  fi
}

print_results() {
  echo "$pass_count passed, $fail_count failed"
  ((fail_count == 0))
}
