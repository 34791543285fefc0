// For the scripts of the tests, benchmarks and examples. The browser client has its own.
import js from '@eslint/js'
import globals from 'globals'

export default [js.configs.recommended, { languageOptions: { globals: { ...globals.node, ...globals.browser } } }]
