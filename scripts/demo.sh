#!/usr/bin/env bash
# Installs cytozoo if need be, and runs the demo into outputs/. Arguments go to `cytozoo demo`.
source "$(dirname "$0")/setup.sh"
cytozoo demo "$@"
