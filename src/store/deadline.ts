/** Rejects if `work` has not settled in time. The platform sets no deadline of its own. */
export async function within<T>(milliseconds: number, work: PromiseLike<T>): Promise<T> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(new Error(`no answer within ${milliseconds} ms`)), milliseconds);
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}
