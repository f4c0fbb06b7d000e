/** Starts ranks on this host, for {@code run} and for the commands that need several. */
@NullMarked
package org.narrowcast.cli.launch;

import org.jspecify.annotations.NullMarked;
