import type { Code, Problem } from './types'

/** Why the server would not, or could not, do something. */
export class ApiError extends Error {
  readonly code: Code | 'offline'

  constructor(problem: { code: Code | 'offline'; error: string }) {
    super(problem.error)
    this.code = problem.code
  }
}

export function unreachable(): ApiError {
  return new ApiError({ code: 'offline', error: 'The server cannot be reached. Try again when it is back.' })
}

export const isOffline = (error: unknown) => error instanceof ApiError && error.code === 'offline'

/** For `catch`, where being offline is no news: the top bar says so already. */
export function ignoreOffline(error: unknown) {
  if (!isOffline(error)) throw error
}

export interface Request {
  method?: string
  query?: Record<string, string | number | boolean | undefined>
  /** A file goes as it is, and anything else as JSON. */
  body?: unknown
  signal?: AbortSignal
}

/** The HTTP API below one path, under one token. */
export class Client {
  constructor(
    readonly token: string,
    readonly base = '/api',
  ) {}

  level(name: string): Client {
    return new Client(this.token, `/api/levels/${encodeURIComponent(name)}`)
  }

  async fetch(path: string, { method, query = {}, body, signal }: Request = {}): Promise<Response> {
    const url = new URL(this.base + path, location.origin)
    for (const [key, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(key, String(value))
    }
    const response = await fetch(url, {
      method: method ?? (body === undefined ? 'GET' : 'POST'),
      headers: { authorization: `Bearer ${encodeURIComponent(this.token)}` },
      body: body instanceof Blob ? body : JSON.stringify(body),
      signal,
    }).catch((error: unknown) => {
      throw signal?.aborted ? error : unreachable()
    })
    if (response.ok) return response
    // Anything but JSON comes from a proxy that stands in for the server.
    const isOurs = response.headers.get('content-type') === 'application/json'
    throw isOurs ? new ApiError((await response.json()) as Problem) : unreachable()
  }

  async json<Result>(path: string, request?: Request): Promise<Result> {
    return (await (await this.fetch(path, request)).json()) as Result
  }

  async blob(path: string, request?: Request): Promise<Blob> {
    return (await this.fetch(path, request)).blob()
  }
}
