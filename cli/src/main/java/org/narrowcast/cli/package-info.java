/**
 * The {@code narrowcast} command. Its flags are stable; its classes are not an API.
 *
 * <p>{@link org.narrowcast.cli.Main} lists the commands. The larger ones have a package: {@code
 * write}, {@code inspect}, {@code bench} and {@code launch}. They share {@code options}, which
 * reads the command line, {@code pieces}, which works through tensors of any size, {@code text},
 * which prints, and {@code os}, which knows the operating system.
 */
@NullMarked
package org.narrowcast.cli;

import org.jspecify.annotations.NullMarked;
