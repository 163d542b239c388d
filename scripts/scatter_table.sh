#!/bin/sh
# The scatter paper's table: scripts/scatter_table.sh [data.path=ANALYSIS] [key=value ...] [-o DIR]
exec cytozoo crossval -m experiment=svm audit=false \
    'data.features=[forward_scatter],[forward_scatter,x_um],[forward_scatter,x_um,y_um]' "$@"
