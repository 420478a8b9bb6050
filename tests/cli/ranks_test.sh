#!/usr/bin/env bash
# Compares the commands under mpirun with a single process. $1 is the directory of the built programs.
launcher=$(realpath "$(dirname "$0")/../distributed/mpirun")
source "$(dirname "$0")/expect.sh"
export OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=
run_on_ranks() { "$launcher" -n "$@"; }
count_lines() { "${@:2}" 2>&1 | grep -c -- "$1"; }

draw-demo .
rm photos/*/??.jpg sketches/*/{6[3-9],[78]?}.png
echo "<html>" | tee photos/circle/broken.jpg photos/star/broken.jpg >sketches/star/broken.png
images="" boxes=""
for id in 0 1 2 3 4 5 6; do
  images+="${images:+,}{\"id\":$id,\"file_name\":\"photos/square/$id.jpg\"}"
  boxes+="${boxes:+,}{\"id\":$id,\"image_id\":$id,\"category_id\":1,\"bbox\":[$id,8,60,60]}"
done
echo "{\"images\":[$images],\"annotations\":[$boxes],\"categories\":[{\"id\":1,\"name\":\"box\"}]}" >boxes.json

expect 0 "ranks: 3" run_on_ranks 3 impasto doctor
expect 0 "ranks: 1" run_on_ranks 2 env IMPASTO_RANKS=1 impasto doctor
# Two ranks that may run on the same CPUs divide them.
cpu_count=$(env -u OMP_NUM_THREADS nproc)
thread_count=$(run_on_ranks 2 env -u OMP_NUM_THREADS impasto doctor 2>/dev/null | sed -n 's/^threads: //p')
expect 0 "" test "$thread_count" -le $((cpu_count > 1 ? cpu_count / 2 : 1))

# Stylization. Several ranks sample the unreadable style, and it is counted once.
small=(--styles sketches/star --num-styles 2 --content-size 32 --style-size 32)
expect 3 "skipped: 3" impasto stylize photos "${small[@]}" -o single
expect 3 "skipped: 3" run_on_ranks 3 impasto stylize photos "${small[@]}" -o shared
expect 0 "" diff -r single shared
expect 3 "pictures: 14" impasto stylize boxes.json "${small[@]}" -o boxes-single
expect 3 "pictures: 14" run_on_ranks 3 impasto stylize boxes.json "${small[@]}" -o boxes-shared
expect 0 "" diff -r boxes-single boxes-shared

# Errors. One that occurs on all ranks is printed once; any other names its rank.
expect 2 "--resume" run_on_ranks 3 impasto stylize photos "${small[@]}" -o shared
expect 0 "1" count_lines "impasto: shared contains" run_on_ranks 3 impasto stylize photos "${small[@]}" -o shared
mkdir empty
expect 1 "rank 1 of 2, on " run_on_ranks 1 impasto stylize photos "${small[@]}" -o new : -n 1 -wdir "$PWD/empty" impasto stylize photos "${small[@]}" -o new
expect 1 "IMPASTO_RANKS=1" run_on_ranks 1 impasto doctor --seed 1 : -n 1 impasto doctor --seed 2

# A method that generates pseudo-labels between rounds.
printf '%s\n' "steps = 24" "lessons = 5" "batch_size = 8" "learning_rate = 0.0003" "max_art = 100" "style_size = 16" \
  "teacher_confidence = 0" "least_clarity = 0" "least_presence = 0" >rounds.toml
mkdir more && (cd more && draw-demo .)
expect 3 "art_labelled: " run_on_ranks 2 impasto adapt --photos photos --art more/sketches --method self-training --backbone random:resnet18 \
  --size 32 --config rounds.toml -o self-trained
expect 0 "" grep -E '"step":(4|8|12|16|20),.*"art_labelled":(1|0\.9)' self-trained/metrics.jsonl

# The default method, and its student.
write-tiny-transformers .
export IMPASTO_EMBEDDING_CACHE_GB=0
expect 3 "skipped: 3" impasto adapt --photos photos --art sketches -o tagger-single
expect 3 "skipped: 3" run_on_ranks 2 impasto adapt --photos photos --art sketches -o tagger-shared
expect 0 "" diff <(cut -d, -f3- tagger-single/metrics.jsonl) <(cut -d, -f3- tagger-shared/metrics.jsonl)
printf '%s\n' "steps = 3" "batch_size = 8" "style_size = 16" >student.toml
expect 3 "agreement_with_teacher: " run_on_ranks 2 impasto adapt --photos photos --art sketches --method auto \
  --backbone random:resnet18 --size 32 --config student.toml -o student

# Indexing. With the cache enabled, the second index of sketches has both hits and misses.
expect 3 "skipped: 1" impasto index sketches -o index-single
export IMPASTO_EMBEDDING_CACHE_GB=1
expect 0 "removed: 0" run_on_ranks 2 impasto index sketches/square -o index-warmup
expect 3 "skipped: 1" run_on_ranks 3 impasto index sketches -o index-shared
expect 0 "" diff <(impasto search index-single --text boat -k 999 2>&1) <(impasto search index-shared --text boat -k 999 2>&1)

# A detector, one of whose three ranks is killed after the first checkpoint.
printf '%s\n' "batch_size = 4" "trained_stages = 0" "pyramid_width = 16" "head_width = 16" "training_proposals = 16" \
  "proposals = 16" "sampled_anchors = 16" "sampled_regions = 16" "patience = 0" >tiny.toml
detect=(impasto adapt --photos boxes.json --val boxes.json --method photo-only --backbone random:resnet18 --size 32
  --epochs 5 --config tiny.toml -o detector --resume)
expect 2 "too few for 5 ranks" run_on_ranks 5 "${detect[@]}"
run_on_ranks 3 sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK && exec "$@"' - "${detect[@]}" >killed.log 2>&1 &
until [[ -f detector/checkpoint.safetensors ]] || ! kill -0 $!; do sleep 0.02; done
kill -KILL "$(cat pid.1)"
SECONDS=0
wait $!
expect 0 "" test $? != 0 -a $SECONDS -lt 30 -a ! -e detector/model.safetensors
expect 0 "rank 1 with PID" cat killed.log
expect 0 "steps: 10" run_on_ranks 2 "${detect[@]}"
expect 0 "5" grep -c val_ap detector/metrics.jsonl

# expect_same_result CODE FILE COMMAND...: checks that three ranks print and write the same as one process.
expect_same_result() {
  "${@:3}" 2>/dev/null | grep -v per_second | cat - "$2" >single.txt
  [[ $2 == /dev/null ]] || rm -r "$2" ".$2.impasto"
  run_on_ranks 3 "${@:3}" 2>/dev/null >printed.txt
  expect 0 "" test $? = "$1" -a -s single.txt
  expect 0 "" diff single.txt <(grep -v per_second printed.txt | cat - "$2")
}
expect 3 "skipped: 2" run_on_ranks 2 impasto adapt --photos photos --method photo-only --backbone random:resnet18 --size 32 --epochs 1 -o classifier
expect_same_result 3 /dev/null impasto eval classifier photos
expect_same_result 0 /dev/null impasto eval detector boxes.json
expect_same_result 3 classes.csv impasto predict classifier photos -o classes.csv
expect_same_result 3 detections.json impasto predict detector photos/circle -o detections.json

# Each rank runs one cell of the results table.
mkdir pacs
ln -s ../photos pacs/photo
ln -s ../sketches pacs/sketch
printf '%s\n' 'backbone = "random:resnet18"' "size = 32" "steps = 2" "batch_size = 4" >cells.toml
cells=(impasto reproduce pacs --data pacs --domains sketch --methods photo-only,edges --config cells.toml)
expect 3 "skipped: 3" "${cells[@]}" -o cells-single
expect 3 "skipped: 3" run_on_ranks 2 "${cells[@]}" -o cells-shared
expect 0 "" diff -r -x checkpoint.safetensors -x metrics.jsonl -x report.html cells-single cells-shared

print_results
