import { render } from 'preact'
import { readAddress } from './model/address'
import { App } from './ui/app'
import './styles/base.css'
import './styles/pages.css'
import './styles/editor.css'
import './styles/outliner.css'
import './styles/view.css'
import './styles/timeline.css'
import './styles/panels.css'
import './styles/play.css'
import './styles/world.css'

void readAddress()
addEventListener('hashchange', () => void readAddress())
// A file that is dropped beside its target would otherwise replace the page.
for (const type of ['dragover', 'drop'] as const) {
  addEventListener(type, (event) => {
    if (event.dataTransfer?.types.includes('Files')) event.preventDefault()
  })
}
render(<App />, document.body)

// Without it all works but reloading while offline. Pages that are served over plain HTTP have none.
if (import.meta.env.PROD && 'serviceWorker' in navigator) {
  setTimeout(() => void navigator.serviceWorker.register('service-worker.js').catch(console.warn), 3000)
}
