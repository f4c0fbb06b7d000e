package org.narrowcast.examples.fashion;

import java.io.Serializable;
import java.util.List;

/**
 * What one rank saw in one training run.
 *
 * @param losses the mean training loss of each epoch, over all ranks
 * @param accuracy on the test set, in percent
 * @param weightsDigest the SHA-256 of the final weights
 */
record Outcome(List<Double> losses, double accuracy, long bytesSent, String weightsDigest)
    implements Serializable {}
