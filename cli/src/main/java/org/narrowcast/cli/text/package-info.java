/** Prints names, numbers, tables and progress. */
@NullMarked
package org.narrowcast.cli.text;

import org.jspecify.annotations.NullMarked;
