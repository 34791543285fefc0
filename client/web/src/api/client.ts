import { ROOT_URL } from './root'
import type { Code, Id, Problem } from './types'

/** What a proxy answers for a server that is away. */
const GATEWAY_STATUSES = [502, 503, 504]

/** The server's own codes, and `proxy` for an answer that never came from it. */
type ErrorCode = Code | 'offline' | 'proxy'

/** Why the server would not, or could not, do something. */
export class ApiError extends Error {
  readonly code: ErrorCode

  constructor(problem: { code: ErrorCode; error: string }) {
    super(problem.error)
    this.code = problem.code
  }
}

export function unreachable(): ApiError {
  return new ApiError({ code: 'offline', error: 'The server cannot be reached. Try again when it is back.' })
}

export const isOffline = (error: unknown) => error instanceof ApiError && error.code === 'offline'

/** Whether the same request may well succeed later. */
export const isTransient = (error: unknown) =>
  error instanceof ApiError && ['offline', 'proxy', 'unavailable', 'too_fast'].includes(error.code)

/** For `catch`, where being offline is no news: the top bar says so already. */
export function ignoreOffline(error: unknown) {
  if (!isOffline(error)) throw error
}

async function errorOf(response: Response): Promise<ApiError> {
  const problem = (await response.json().catch(() => null)) as Partial<Problem> | null
  if (typeof problem?.code === 'string' && typeof problem.error === 'string') {
    return new ApiError(problem as Problem)
  }
  const { status, headers } = response
  if (GATEWAY_STATUSES.includes(status)) return unreachable()
  const name = headers.has('server') ? ` (${headers.get('server')})` : ''
  const advice = status === 413 ? ' It is larger than the proxy allows.' : ''
  const error = `A proxy in front of the server${name} refused the request with HTTP status ${status}.${advice}`
  return new ApiError({ code: 'proxy', error })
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
    public base = 'api',
  ) {}

  level(name: string): Client {
    return new Client(this.token, `api/levels/${encodeURIComponent(name)}`)
  }

  /** From now on, this level's requests reach the level of this id, whatever it is called, and no other. */
  pin(level: Id): this {
    this.base = `${this.base.split('@')[0]}@${level}`
    return this
  }

  url(path: string, query: Request['query'] = {}): URL {
    const url = new URL(this.base + path, ROOT_URL)
    for (const [key, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(key, String(value))
    }
    return url
  }

  private get authorization(): string {
    return `Bearer ${encodeURIComponent(this.token)}`
  }

  async fetch(path: string, { method, query, body, signal }: Request = {}): Promise<Response> {
    const response = await fetch(this.url(path, query), {
      method: method ?? (body === undefined ? 'GET' : 'POST'),
      headers: { authorization: this.authorization },
      body: body instanceof Blob ? body : JSON.stringify(body),
      signal,
    }).catch((error: unknown) => {
      throw signal?.aborted ? error : unreachable()
    })
    if (response.ok) return response
    throw await errorOf(response)
  }

  async json<Result>(path: string, request?: Request): Promise<Result> {
    return (await (await this.fetch(path, request)).json()) as Result
  }

  /** Posts a form, and tells what share of it has gone out, which `fetch` cannot. */
  async upload<Result>(
    path: string,
    query: Request['query'],
    form: FormData,
    onSent: (share: number) => void,
  ) {
    const request = new XMLHttpRequest()
    request.open('POST', this.url(path, query))
    request.setRequestHeader('authorization', this.authorization)
    request.upload.onprogress = ({ loaded, total }) => onSent(loaded / total)
    await new Promise((resolve) => {
      request.onloadend = resolve
      request.send(form)
    })
    const { status, responseText } = request
    if (status === 0) throw unreachable()
    if (status === 200) return JSON.parse(responseText) as Result
    const server = request.getResponseHeader('server')
    throw await errorOf(new Response(responseText, { status, headers: server ? { server } : {} }))
  }

  async blob(path: string, request?: Request): Promise<Blob> {
    return (await this.fetch(path, request)).blob()
  }
}
