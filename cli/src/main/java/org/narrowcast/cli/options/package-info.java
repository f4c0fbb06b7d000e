/** The options that several commands take, and the parsers of their values. */
@NullMarked
package org.narrowcast.cli.options;

import org.jspecify.annotations.NullMarked;
