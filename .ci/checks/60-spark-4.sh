#!/usr/bin/env bash
# Runs narrowcast-spark's tests on Spark 4 and Scala 2.13, with the classes that `mvn verify` built.
set -euo pipefail
cd "$(dirname "$0")/../.."

mvn -B -ntp -Dquick -Pspark4 -pl integrations/spark -am -Dtest='org.narrowcast.spark.*Test' verify
