/** All that the CLI knows of Linux, macOS and Windows. */
@NullMarked
package org.narrowcast.cli.os;

import org.jspecify.annotations.NullMarked;
