#!/usr/bin/env bash
# Installs the jars, and uses them from a Maven project outside the checkout.
exec "$(dirname "$0")/../../scripts/check-consumer"
