/** Values by key, each kept only for as long as something else holds it. */
export class WeakCache<Value extends object> {
  private readonly values = new Map<string, WeakRef<Value>>()
  private readonly collected = new FinalizationRegistry<string>((key) => {
    if (!this.get(key)) this.values.delete(key)
  })

  get(key: string): Value | undefined {
    return this.values.get(key)?.deref()
  }

  set(key: string, value: Value) {
    if (this.get(key) === value) return
    this.values.set(key, new WeakRef(value))
    this.collected.register(value, key)
  }
}
