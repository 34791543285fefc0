import { signal } from '@preact/signals'
import type { Viewport } from '../viewport/viewport'

/** The open level's viewport, for the panels and shortcuts that act on it. There is none without WebGL. */
export const activeViewport = signal<Viewport | null>(null)
