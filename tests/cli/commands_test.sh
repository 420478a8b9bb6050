#!/usr/bin/env bash
# End-to-end tests of the commands' exit codes, messages and files. $1 is the directory of the built programs.
demo=$(realpath "$(dirname "$0")/../../tools/demo")
source "$(dirname "$0")/expect.sh"

draw-demo .
mv photos/star "photos/=SUM(A1)"
mv sketches/star "sketches/=SUM(A1)"
small=(--backbone random:resnet18 --size 32 --epochs 1 --device cpu)

expect 0 "self_test: passed" impasto doctor
expect 2 "Subcommands" impasto

# A result that cannot be printed is an error, whereas a message that cannot be printed is not.
expect 1 "cannot write to stdout" bash -c 'impasto check sketches --json >/dev/full'
expect 1 "cannot write to stdout" bash -c 'impasto --version >/dev/full'
expect 0 "self_test: passed" bash -c 'impasto doctor --device cpu 2>/dev/full'

# The device is printed, with the reason if it is not a GPU.
expect 0 "device: cpu, 1 thread, fp32 (" env CUDA_VISIBLE_DEVICES= impasto doctor --threads 1 --precision fp32

# Help.
for command in check adapt stylize predict index search eval export select-styles train-stylizer reproduce doctor bench profile; do
  expect 0 $'Example:\n  impasto '"$command " impasto $command --help
done
list_options() { impasto "$1" --help | grep -oE '^  --(device|precision|seed|resume|deterministic|profile) ' | xargs; }
expect 0 "--device --precision --seed --resume --deterministic --profile" list_options adapt
expect 0 "--device --precision --deterministic --profile" list_options eval
expect 0 "" test "$(list_options check)" = --profile
expect 0 "pictures: 100" impasto check sketches --seed 1 --resume --device cpu --precision fp32 --deterministic
expect 0 $'Methods for a detector:\n  auto ' impasto adapt --help
expect 0 "learning_rate: " impasto adapt --method dann --help
expect 0 "method photo-only (detector)" impasto adapt --help --method photo-only
expect 2 'unknown method "dan"' impasto adapt --method dan --help
expect 0 $'Kinds:\n  adain ' impasto train-stylizer --help
expect 0 "width: " impasto train-stylizer johnson --help

# The recipe, which may come from a pipe, is validated before any dataset is opened.
expect 2 "learning_rat" impasto adapt --photos nowhere --art nowhere -o run --config <(echo "learning_rat = 0.1")
expect 2 "epochs must be" impasto adapt --photos nowhere --method photo-only -o run --epochs -1
expect 2 "learning_rat" impasto train-stylizer adain --photos nowhere --styles nowhere -o own.safetensors \
  --config <(echo "learning_rat = 0.1")

expect 2 "--photos or --classes is required" impasto adapt -o run
expect 2 "--output: the value must not be empty" impasto adapt --photos photos -o ""
expect 2 "loss_network must not be empty" impasto select-styles sketches -k 2 -o few --loss-network ""
expect 1 "lost.pth" impasto select-styles sketches -k 2 -o few --loss-network lost.pth
expect 0 '"representatives":["sketches/' impasto select-styles sketches -k 2 -o few --loss-network random:vgg16 --size 8 --json
expect 2 "auto, cpu, cuda" impasto doctor --device tpu
expect 2 "needs --art" impasto adapt --photos photos -o run "${small[@]}"
expect 1 "nowhere" impasto adapt --photos nowhere --art sketches -o run "${small[@]}"
expect 2 "is not empty" impasto adapt --photos photos --art sketches/square -o sketches "${small[@]}"
expect 1 "" test -e run

echo "<html>" >photos/circle/error-page.jpg
cp photos/circle/0.jpg photos/square/copy.jpg
expect 3 '"conflicting_classes":["circle","square"]' impasto check photos --json
rm photos/square/copy.jpg
expect 0 "circle: 25" impasto check sketches
expect 3 "error-page.jpg" impasto adapt --photos photos --art sketches -o run "${small[@]}"
expect 0 '"art_labelled"' cat run/metrics.jsonl
expect 2 "--resume" impasto adapt --photos photos --art sketches -o run "${small[@]}"
expect 3 "already finished" impasto adapt --photos photos --art sketches -o run --config run/config.toml --resume
expect 3 '"skipped":1' impasto stylize photos --styles sketches -o photos/stylized --content-size 32 --json
expect 3 "pictures: 240" impasto stylize photos --styles sketches -o photos/stylized --content-size 32 --resume
mv photos/stylized .
rm photos/circle/error-page.jpg
expect 0 '"top1"' impasto adapt --photos photos --stylized stylized --val sketches -o second "${small[@]}" --json
expect 0 '"domain_loss"' cat second/metrics.jsonl
expect 0 "pictures: 200" impasto stylize --content-dir sketches --style-dir photos --num-styles 2 --crop 40 --extensions png jpg

# The default method, first without its model and then with a tiny one.
expect 1 "The directory needs config.json" impasto adapt --art sketches --classes horse,boat -o named
expect 1 "" test -e named
write-tiny-transformers .
expect 0 '"art_tagged"' impasto adapt --art sketches --classes horse,boat -o named --json
rm named/model.safetensors
expect 0 "share_of_boat" bash -c 'cd photos && impasto adapt -o ../named --resume'
mkdir more,photos && cp -r photos/square more,photos/cube && cp -r photos/circle more,photos/ball
expect 0 "share_of_cube" impasto adapt --photos photos --photos more,photos --art sketches -o merged
expect 0 "Open demo/gallery.html" "$demo" "$1" demo sketches horse,boat
expect 2 "usage" "$demo" "$1" demo sketches

# Indexing and search.
expect 0 "added: 100" impasto index sketches -o sketch-index
expect 0 "added: 0" impasto index sketches -o sketch-index
expect 0 '{"results":[{"file":"/' impasto search sketch-index --text "a boat" --json
expect 0 $'results:\n   1.000  /' impasto search sketch-index --image "$(ls sketches/square/* | head -1)" -k 1
expect 2 "exactly one of --text and --image" impasto search sketch-index

expect 0 '"top1":0.' impasto eval run sketches --json
expect 0 "1" grep -c '^{"type":"scores","name":"sketches"' run/report.html second/report.html
expect 0 "pictures: 50" impasto eval --classes circle,square run sketches --report two.html
expect 0 "report: scores.html" impasto eval run sketches --report scores.html
expect 2 "--overwrite" impasto eval run sketches --report scores.html
rm -r sketches/circle
expect 0 "pictures: 75" impasto eval run/model.safetensors sketches
mv sketches/square sketches/box
expect 1 "no class named box" impasto eval run sketches
expect 1 "is a checkpoint" impasto eval run/checkpoint.safetensors sketches

expect 0 "pictures: 76" impasto predict run sketches photos/circle/0.jpg -o all.csv
expect 0 "77 all.csv" wc -l all.csv
expect 2 "--overwrite" impasto predict run sketches -o all.csv
expect 0 "resumed: 76" impasto predict run sketches photos/circle/0.jpg -o all.csv --resume --report all.html
expect 1 "" grep -E '(^|,)=' all.csv
expect 0 "" impasto predict run sketches -o thresholded.jsonl --min-confidence 1
expect 0 "75" grep -c '"class":null' thresholded.jsonl
expect 2 "both an input and the output" impasto predict run all.csv --images . -o ./all.csv
expect 0 "layer4.1.conv2" impasto predict run sketches -o all.jsonl --trace trace.json
expect 0 "75" grep -c . <(grep -o '"read image"' trace.json)
expect 2 "is a directory" impasto predict run sketches -o all.jsonl --trace sketches
expect 2 "unknown job" impasto profile nothing
expect 2 ".csv" impasto predict run sketches -o all.xlsx

printf 'photo_size = 16\nstyle_size = 16\r\nbatch_size = 1\n' >tiny.toml
tiny=(train-stylizer adain --photos sketches/box --styles photos/circle -o own.safetensors --config tiny.toml)
expect 0 "steps: 2" impasto "${tiny[@]}" --loss-network random:vgg16 --steps 2 --crop 16
expect 0 "pictures: 25" impasto stylize sketches/box --styles photos --stylizer own.safetensors -o own
expect 0 "run.onnx" impasto export run -o run.onnx
expect 0 "" grep -qF '=SUM(A1)' run.onnx
expect 0 "" impasto export built-in -o built-in.onnx
expect 2 "must end in .onnx" impasto export run -o run/model.safetensors
expect 2 "--overwrite" impasto export built-in -o run.onnx
expect 1 "is a checkpoint" impasto export run/checkpoint.safetensors -o run.onnx --overwrite
expect 1 "nowhere" impasto export nowhere -o run.onnx --overwrite
expect 1 "File too large" bash -c 'ulimit -f 8 && impasto export built-in -o run.onnx --overwrite'
expect 0 "" grep -qF '=SUM(A1)' run.onnx
expect 0 "" impasto export built-in -o run.onnx --overwrite
expect 0 "" cmp run.onnx built-in.onnx
expect 1 "" compgen -G '.*.partial'
expect 1 "is a stylizer" impasto predict own.safetensors sketches -o all.csv
expect 0 "77 all.csv" wc -l all.csv

print_results
