/** The bridge to the C ABI. Not API: anything here may change, and misuse can crash the JVM. */
@NullMarked
package org.narrowcast.internal;

import org.jspecify.annotations.NullMarked;
