import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{Dataset, Encoders}
import org.narrowcast.{Quantization, Reduction}
import org.narrowcast.spark.SparkCollectives

/** ScalaTest compiles this. No lambda has a type annotation. */
class Lambdas(words: RDD[String], lines: Dataset[String]) {
  val counts: Array[Float] =
    SparkCollectives.on(words).sumFloats(64, (total, word) => total(word.length) += 1)

  val narrow: Array[Double] = SparkCollectives
    .on(lines)
    .wire(Quantization.parse("bf16"))
    .sumDoubles(64, (total, line) => total(line.length) += 1)

  val longest: RDD[Long] = SparkCollectives
    .on(words)
    .ranks(2)
    .mapPartitions((world, mine) =>
      java.util.Collections.singleton(world.allReduce(mine.next().length, Reduction.max())).iterator())
    .rdd

  val same: Dataset[String] =
    SparkCollectives.on(lines).mapPartitions((world, mine) => mine, Encoders.STRING)

  val withTypeArgument: Array[Float] =
    SparkCollectives.sumFloats[String](words.toJavaRDD(), 64, (total, word) => total(word.length) += 1)
}
