package org.narrowcast.cli.pieces;

/** A run of one tensor's elements, in row-major order. */
public record Piece(long first, long count) {}
