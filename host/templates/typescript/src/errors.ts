// The bindings return a thrown string as the handler's error, but crash on a
// thrown `Error` and lose its text.
export function reportingErrors<Args extends unknown[], Value>(
  call: (...args: Args) => Value,
): (...args: Args) => Value {
  return (...args) => {
    try {
      return call(...args);
    } catch (error) {
      if (error instanceof Error) console.error(error.stack);
      throw String(error);
    }
  };
}
