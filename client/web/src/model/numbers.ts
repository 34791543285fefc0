import { signal } from '@preact/signals'

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i

/** Reads a number as people type it. A comma is a decimal comma, and never groups thousands. */
export function parseNumber(text: string): number {
  const plain = text
    .trim()
    .replace('−', '-')
    .replace(/\s*(°|m)$/, '')
  const number = Number(plain.replace(',', '.'))
  if (NUMBER.test(plain) && Number.isFinite(Math.fround(number))) return number
  throw new Error(`“${text}” is not a number. Write it as 1234.5 or 1234,5.`)
}

export function formatNumber(number: number): string {
  return String(Number(Math.abs(number) < 0.01 ? number.toFixed(6) : number.toFixed(3)))
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.abs(bytes) || 1) / 3))
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${['B', 'kB', 'MB', 'GB'][power]}`
}

/** `toLocaleString` would load the locale's data before the first frame. */
export function formatInteger(whole: number): string {
  return String(whole).replace(/\B(?=(\d{3})+$)/g, ',')
}

/** A view that shows a time follows it, so that a page that stays open over midnight dates yesterday's times. */
const today = signal(new Date().toDateString())
setInterval(() => (today.value = new Date().toDateString()), 1000)

/** In the browser's time zone, and with the date unless that is today's. */
export function formatTime(time: string | number): string {
  const date = new Date(time)
  const clock = [date.getHours(), date.getMinutes()].map((part) => String(part).padStart(2, '0')).join(':')
  const day = date.toDateString()
  return day === today.value ? clock : `${day.slice(4)}, ${clock}`
}
