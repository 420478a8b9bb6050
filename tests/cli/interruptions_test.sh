#!/usr/bin/env bash
# Tests recovery from SIGKILL and from running out of disk space or memory. $1 is the directory of the built programs.
source "$(dirname "$0")/expect.sh"
export OMP_NUM_THREADS=1
RANDOM=7

get_file_state() { stat -c '%i %s %y' "$1" 2>/dev/null; }

# kill_after_change FILE MAX_DELAY_MS COMMAND...: kills COMMAND a random delay below MAX_DELAY_MS after it first modifies
# FILE. Waiting for the modification makes the progress independent of the machine's speed.
kill_after_change() {
  local before job
  before=$(get_file_state "$1")
  "${@:3}" >/dev/null 2>&1 &
  job=$!
  while [[ $(get_file_state "$1") == "$before" ]] && kill -0 $job 2>/dev/null; do sleep 0.005; done
  sleep "$((RANDOM % $2))e-3"
  kill -KILL $job 2>/dev/null
  wait $job 2>/dev/null
  expect 0 "" test $? = 137
}

# run_with_ulimit OPTION KILOBYTES COMMAND...
run_with_ulimit() { (ulimit "$1" "$2" && exec "${@:3}"); }

draw-demo .
echo "batch_size = 4" >small.toml
adapt=(impasto adapt --photos photos --art sketches/star --method style --backbone random:resnet18 --size 32 --epochs 2
  --config small.toml --device cpu --resume)
expect 0 "steps: 120" "${adapt[@]}" -o uninterrupted
for trial in {1..20}; do
  # Every fourth kill happens while the run is resuming, and the others during its steps and checkpoints.
  ((trial % 4 == 1)) && watched=config.toml || watched=checkpoint.safetensors
  kill_after_change killed/$watched 200 "${adapt[@]}" -o killed --checkpoint-every 0
done
cp killed/checkpoint.safetensors last.safetensors
expect 1 "cannot write killed/checkpoint.safetensors" run_with_ulimit -f 1000 "${adapt[@]}" -o killed --checkpoint-every 0
expect 0 "" cmp killed/checkpoint.safetensors last.safetensors
mkdir elsewhere
expect 0 "steps: 120" env -C elsewhere impasto adapt -o ../killed --resume --device cpu
expect 0 "" cmp killed/model.safetensors uninterrupted/model.safetensors
expect 0 "" diff <(ls -A killed) <(ls -A uninterrupted)
expect 2 "--photos or --classes is required" impasto adapt -o elsewhere --resume

# A run that was moved with its data resumes with its own precision, and without a deleted image.
mkdir project && cp -r sketches/star project/art
expect 0 "steps: 2" env -C project impasto train-stylizer adain --photos art --styles art -o net.safetensors --steps 2 \
  --crop 16 --loss-network random:vgg16 --device cpu --precision fp32 --config <(printf '%s\n' {photo,style}_size=16 batch_size=1)
mv project moved && deleted=$(ls moved/art | head -n 1) && rm "moved/art/$deleted"
expect 3 "skipped art/$deleted" impasto train-stylizer -o moved/net.safetensors --resume --device cpu
expect 3 "--precision fp32" impasto train-stylizer -o moved/net.safetensors --resume --device cpu

stylize=(impasto stylize photos --styles sketches/star --content-size 96 --style-size 32 --device cpu --resume)
expect 0 "pictures: 240" "${stylize[@]}" -o expected
for class in circle square; do kill_after_change stylized/$class 10 "${stylize[@]}" -o stylized; done
expect 1 "cannot write stylized/" run_with_ulimit -f 1 "${stylize[@]}" -o stylized
expect 0 "pictures: 240" "${stylize[@]}" -o stylized
expect 0 "" diff -r stylized expected

predict=(impasto predict uninterrupted photos{,,,,} --device cpu --resume)
expect 0 "pictures: 1200" "${predict[@]}" -o first/tags.csv --report first/gallery.html
predict+=(-o second/tags.csv --report second/gallery.html)
journal=second/.tags.csv.impasto/answers
kill_after_change $journal 10 "${predict[@]}"
expect 1 "cannot write $journal" run_with_ulimit -f 10 "${predict[@]}"
expect 0 "" test -z "$(ls second)"
for trial in {1..3}; do kill_after_change $journal 200 "${predict[@]}"; done
expect 0 "pictures: 1200" "${predict[@]}"
expect 0 "" diff -r first second

echo "cache_mb = 0" >uncached.toml
expect 1 "out of memory" run_with_ulimit -d 1000000 impasto stylize photos/star/0.jpg --styles sketches/star -o large \
  --content-size 30000 --device cpu
expect 1 "out of memory" run_with_ulimit -d 1000000 impasto adapt --photos photos --classes star,circle --method photo-only -o wide \
  --backbone random:resnet18 --size 1024 --config uncached.toml --device cpu

print_results
