import js from '@eslint/js'
import ts from 'typescript'
import typescript from 'typescript-eslint'

/** The folders of `src`, lowest first. Each imports only from itself and from those before it. */
const LAYERS = ['api', 'model', 'scene', 'play', 'viewport', 'ui']

const layers = LAYERS.slice(0, -1).map((layer, index) => {
  const regex = `^\\.\\./.*\\b(${LAYERS.slice(index + 1).join('|')})/`
  const patterns = [{ regex, message: `The layers are ${LAYERS.join(' < ')}.` }]
  return { files: [`src/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } }
})

/** Unlike the rule of this name in eslint-plugin-import, it counts imports of types. */
function noCycle(context) {
  const { program, esTreeNodeToTSNodeMap } = context.sourceCode.parserServices
  const fileOf = (specifier) => program.getTypeChecker().getSymbolAtLocation(specifier)?.valueDeclaration
  const check = ({ source }) => {
    if (!source?.value?.startsWith('.')) return
    const specifier = esTreeNodeToTSNodeMap.get(source)
    const reached = new Set([fileOf(specifier)])
    for (const file of reached) {
      for (const { moduleSpecifier } of file && ts.isSourceFile(file) ? file.statements : []) {
        if (moduleSpecifier?.text.startsWith('.')) reached.add(fileOf(moduleSpecifier))
      }
    }
    if (reached.has(specifier.getSourceFile())) {
      context.report({ node: source, message: 'This import leads back to this file.' })
    }
  }
  return { 'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration': check }
}

export default typescript.config(
  { ignores: ['dist', 'generated', 'test-results'] },
  js.configs.recommended,
  layers,
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { local: { rules: { 'no-cycle': { create: noCycle } } } },
    rules: {
      'local/no-cycle': 'error',
      eqeqeq: 'error',
      'no-restricted-syntax': [
        'error',
        {
          selector:
            ':matches(Identifier, JSXIdentifier)[name=/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/]',
          message: "Users' text stays text.",
        },
      ],
    },
  },
  {
    files: ['public/*.js'],
    languageOptions: {
      globals: { self: 'readonly', caches: 'readonly', fetch: 'readonly', URL: 'readonly' },
    },
  },
)
