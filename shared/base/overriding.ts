/** Returns the port with some of its methods replaced. */
export function overriding<Port extends object>(port: Port, methods: Partial<Port>): Port {
  return new Proxy(port, {
    get(target, name) {
      const member = methods[name as keyof Port] ?? target[name as keyof Port]
      return typeof member === 'function' ? member.bind(target) : member
    },
  })
}
