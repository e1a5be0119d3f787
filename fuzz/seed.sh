#!/bin/sh
# Makes a tiny model and checkpoint of each network for the fuzzers to start from. From the repository's root:
#
#   fuzz/seed.sh target/debug/inkloom
#   cargo fuzz run -s none model -- -max_total_time=300 -rss_limit_mb=256
#
# `checkpoint` runs the same way, and so do `config`, `tensors` and `tokenizer`, for a Hugging Face folder. Give `config`
# -malloc_limit_mb=1000000 too: an import reserves the memory that it would need, to see whether it can.
#
# The readers' targets (plain_text, records and markup) need no seeds, only their words:
#
#   cargo fuzz run -s none records -- -max_total_time=300 -dict=fuzz/readers.dict
#
# Without a sanitizer, memory that is reserved but never touched shows only under a cap such as `ulimit -v 400000`.
set -eu
inkloom=$1
corpus=$(dirname "$0")/corpus
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
mkdir -p "$corpus/model" "$corpus/checkpoint"
printf 'text,kind\nab ab,x\nba ab,y\nab,x\n' > "$scratch/list.csv"

mkdir -p "$corpus/config" "$corpus/tensors" "$corpus/tokenizer"
for family in gpt2 llama qwen2 qwen3; do
    base=$(dirname "$0")/../crates/inkloom/tests/fixtures/$family
    cp "$base/config.json" "$corpus/config/$family"
    cp "$base/tokenizer.json" "$corpus/tokenizer/$family"
    [ "$family" = llama ] || cp "$base/model.safetensors" "$corpus/tensors/$family"
    "$inkloom" train "$scratch/list.csv" --column text --from "$base" --rank 1 --steps 2 -o "$corpus/model/$family" --force
done

for model in lstm gru window-lstm bigru gru-conv; do
    set -- train "$scratch/list.csv" --column text --label-column kind --model "$model" --threads 1 \
        --layers 1 --hidden 1 --embed 1 --window 16 --batch 1 --optimizer rmsprop
    "$inkloom" "$@" --steps 2 -o "$corpus/model/$model" --force
    # Its checkpoint is so large that few mutations would land in the header.
    [ "$model" = gru-conv ] && continue
    "$inkloom" "$@" --steps 1e9 -o "$scratch/$model" --checkpoint-every 0 &
    while kill -0 $! && [ ! -e "$scratch/$model.checkpoint" ]; do sleep 0.05; done
    kill $!
    wait $! || true
    mv "$scratch/$model.checkpoint" "$corpus/checkpoint/$model"
done
