#!/usr/bin/env bash
# Installs the jars, and runs an allreduce from a Maven project outside the checkout whose only
# dependency is narrowcast-platform.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A repository of its own, which borrows everything but Narrowcast from the user's.
mkdir -p "$scratch/repository/org"
find "$HOME/.m2/repository" -mindepth 1 -maxdepth 1 ! -name org -exec ln -st "$scratch/repository" {} +
find "$HOME/.m2/repository/org" -mindepth 1 -maxdepth 1 ! -name narrowcast \
  -exec ln -st "$scratch/repository/org" {} +
maven=(mvn -B -ntp -q "-Dmaven.repo.local=$scratch/repository")
"${maven[@]}" -Dquick -Dmaven.test.skip -pl platform/cpu -am install

cp -r examples/consumer "$scratch/project"
(cd "$scratch/project" && "${maven[@]}" compile \
  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath -Dmdep.outputFile=classpath)
output=$(timeout 60 java -jar cli/target/narrowcast-cli.jar run -np 3 -- \
  java -cp "$scratch/project/target/classes:$(cat "$scratch/project/classpath")" Average)
echo "$output"
[ "$(grep -cF '3 ranks: [0.25, -0.5]' <<<"$output")" -eq 3 ]
