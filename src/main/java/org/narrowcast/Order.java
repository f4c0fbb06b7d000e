package org.narrowcast;

/** The direction of a sort. In both, equal keys keep their order, and all NaNs are equal. */
public enum Order {
  /** As {@link Float#compare} orders: -0 before +0, and every NaN last. */
  ASCENDING,
  /** The reverse: every NaN first, and +0 before -0. */
  DESCENDING
}
