/** {@code inspect}: an {@code Inspection} measures a file, which is then printed or plotted. */
@NullMarked
package org.narrowcast.cli.inspect;

import org.jspecify.annotations.NullMarked;
