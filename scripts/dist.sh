#!/bin/sh
# Packs a binary with the docs and examples into dist/. Usage: dist.sh BINARY
set -eu

stepwell=$1
name=$("$stepwell" --version | tr ' ' -)-$(rustc --print host-tuple)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

mkdir -p dist "$folder/$name"
cp "$stepwell" "$folder/$name/"
# Tracked files only: running an example leaves data beside it.
git ls-files LICENSE NOTICE README.md CHANGELOG.md ARCHITECTURE.md deploy docs examples helm proto | tar -cf - -T - | tar -xf - -C "$folder/$name"
tar -czf "dist/$name.tar.gz" -C "$folder" "$name"
echo "dist/$name.tar.gz"
