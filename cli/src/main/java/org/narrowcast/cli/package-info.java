/** The {@code narrowcast} command. Its flags are stable; its classes are not an API. */
@NullMarked
package org.narrowcast.cli;

import org.jspecify.annotations.NullMarked;
