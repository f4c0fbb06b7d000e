package org.narrowcast.cli;

/** A run of one tensor's elements, in row-major order. */
record Piece(long first, long count) {}
